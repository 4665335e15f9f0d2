"""How a pipeline is computed. The modules cpu, gpu and naive each have `schedule(output, stages, target)`."""
