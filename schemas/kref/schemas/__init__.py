"""The settings, and the models of everything that kref emits or stores."""
