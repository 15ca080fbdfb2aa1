"""Running a model: the steppers, the decision rule, witness replay and the work budget."""
