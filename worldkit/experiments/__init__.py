"""Many runs at once: sweeps over parameters and seeds, and paired what-ifs."""
