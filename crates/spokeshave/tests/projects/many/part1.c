#include "factor.h"

int one(int value) { return value * FACTOR; }
