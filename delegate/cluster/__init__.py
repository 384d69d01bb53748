"""Other machines: Ray spreads tasks over a cluster, and SkyPilot rents machines for a job."""
