"""ONNX Runtime's options. Those that only tune it are stored and ignored; those that would change results raise."""

import enum
from dataclasses import dataclass, field
from typing import NoReturn

# With any other value than this, ONNX Runtime would compute something else.
_NEUTRAL_ENTRIES = {
    "ep.context_enable": "0",
    "mlas.enable_gemm_fastmath_arm64_bfloat16": "0",
    "optimization.enable_gelu_approximation": "0",
    "session.disable_quant_qdq": "0",
    "session.enable_quant_qdq_cleanup": "0",
    "session.load_model_format": "ONNX",
    "session.model_external_initializers_file_folder_path": "",
    "session.set_denormal_as_zero": "0",
}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def refuse(what: str) -> NoReturn:
    raise NotImplementedError(f"Tercel doesn't support {what}, and can't ignore it")


@dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0  # 0 for all CPUs.
    inter_op_num_threads: int = 0
    graph_optimization_level: int = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: int = ExecutionMode.ORT_SEQUENTIAL
    execution_order: int = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    optimized_model_filepath: str = ""
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        if _NEUTRAL_ENTRIES.get(key, value) != value:
            refuse(f"the entry {key}={value}")
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"there is no entry {key}")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Tercel specialises to the sizes of each run anyway."""

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Tercel specialises to the sizes of each run anyway."""

    def add_initializer(self, name: str, value: object) -> NoReturn:
        refuse("add_initializer")

    def add_external_initializers(self, names: object, values: object) -> NoReturn:
        refuse("add_external_initializers")

    def register_custom_ops_library(self, path: str) -> NoReturn:
        refuse("register_custom_ops_library")


@dataclass(slots=True)
class RunOptions:
    terminate: bool = False  # Looked at when a run begins.
    only_execute_path_to_fetches: bool = False
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entries[key]
