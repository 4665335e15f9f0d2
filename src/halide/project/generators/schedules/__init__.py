"""How a pipeline is computed. The modules cpu, gpu and naive each have a function `schedule(output, stages, target)`."""
