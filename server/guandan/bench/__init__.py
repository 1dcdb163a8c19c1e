"""What `guandan bench` measures: the engine, a bare gRPC echo, and a real server under load."""
