"""Keeps pipelines going while troupe's processes are killed and stopped at random.

workload.py is the pipeline and its model, supervisor.py a person who keeps it all going, and
monkey.py sends the signals. trial.py runs them together, and judges.py reads what they left.
"""
