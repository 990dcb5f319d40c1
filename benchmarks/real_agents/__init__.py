"""The real agents, run offline against a stand-in for their provider, to check what acb reads and
advises."""
