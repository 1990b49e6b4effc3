"""Sound events, speech activity (VAD) and overlapped speech (OSD)."""
