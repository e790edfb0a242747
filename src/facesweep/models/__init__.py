"""The bundled models with their cards, finding a model by name, and the model file."""
