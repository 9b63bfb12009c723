"""What users declare apart from any world: functions, meta-agents and perturbations."""
