/* The firmware, apart from the board. */
#pragma once
#include <stdbool.h>

/* Call first after any reset: it makes the stored map's outputs safe. */
void device_start(bool after_watchdog);
/* Call for ever. */
void device_step(void);
