"""The WebSocket protocol of the national Guandan AI competition at NJUPT (南京邮电大学)."""
