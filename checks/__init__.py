"""The verifiers: claims N1–N9, replay, rerun, the register and releases."""
