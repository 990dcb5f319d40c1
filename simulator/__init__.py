"""Makes the files in data_samples/: python -m simulator. Users do not need it."""
