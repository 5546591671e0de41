"""The network contract, and our own networks. Only this folder knows a layer."""
