"""What people read: reports, figures and the status page."""
