"""The numerical methods that the models and the strategies share."""
