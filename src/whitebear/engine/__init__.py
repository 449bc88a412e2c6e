"""The only code that touches the model. It takes any mix of trials and knows nothing of experiments."""
