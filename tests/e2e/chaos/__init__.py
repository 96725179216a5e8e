"""Keeps pipelines going while troupe's processes are killed and stopped at random.

workload.py has the pipelines and their model, and sites.py the hosts. supervisor.py is a person who
keeps it all going, and monkey.py sends the signals and cuts hosts off. trial.py runs them together,
and judges.py reads what they left.
"""
