"""How a call arrives: gRPC, Connect and HTTP, and the gate that every call passes."""
