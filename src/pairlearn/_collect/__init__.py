"""Getting answers: rounds of pairs on a study, and the judges who are asked."""
