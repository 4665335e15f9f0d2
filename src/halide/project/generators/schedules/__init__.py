"""How a pipeline is computed. Each module has a function `schedule(output, stages, target)`."""
