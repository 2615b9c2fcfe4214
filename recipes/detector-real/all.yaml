# The shipped detector's second round, from the first one's weights. A quarter of the clips are real:
# one sequence with its own labels, and those that the first round's model has labelled.
data:
  init_args:
    simulated_share: 0.75
    simulated_validation: true
    pasted_share: 0.7
    flight_reuse: 20
