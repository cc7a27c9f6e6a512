"""One small client for each service that the controller calls, and what paces them."""
