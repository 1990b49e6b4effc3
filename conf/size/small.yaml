# @package _global_
# The short schedules of the shared groups, which suit a CPU.
