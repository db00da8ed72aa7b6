"""A model of a GPU that produces the simulated examples. It uses no random numbers.

A kernel is a grid, its resources and the instructions of one warp (`workloads`, `kernels`,
`launches`). A block's instructions become events in the SM, L1TEX, L2 and DRAM (`demand`, `chips`).
Hit rates are given, and no cache is simulated. Blocks are dealt to SMs in waves, and a wave lasts
as long as its tightest resource or its latency needs (`schedule`). The launch is replayed in
passes whose clocks differ a little (`counts`, `signals`), and those counts go through
`from_counters` (`profile`).
"""
