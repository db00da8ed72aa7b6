"""Where a percentage of peak starts to mean something."""

#: Below this, a unit or stage is idle.
IDLE = 10.0
#: From this, it can be called a limit.
LIMIT = 60.0
#: From this, little can be gained without giving it less work.
SATURATED = 80.0
#: Stages within this fraction of the busiest one are level with it.
LEVEL = 0.15
