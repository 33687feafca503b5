"""What every model inherits: settings, fit, save, evaluate and recommend."""
