"""From a divergence to a finding: recognize, blame, reduce, name, confirm, report."""
