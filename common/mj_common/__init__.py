"""What every command and package shares: flags, errors, files, processes. Nothing about play."""
