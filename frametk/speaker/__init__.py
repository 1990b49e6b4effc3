"""Speaker embedders: their networks, training and enrolment."""
