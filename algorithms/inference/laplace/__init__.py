"""Bradley-Terry by Newton's method, with the Laplace approximation of the posterior."""
