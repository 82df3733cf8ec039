"""What any program needs from the system: files, caches, native libraries and facts about the machine."""
