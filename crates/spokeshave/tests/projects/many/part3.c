int three(int value) { return value + 3; }
