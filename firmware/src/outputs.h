/* Driving what a map describes. */
#pragma once
#include "bag.h"
#include "map.h"

extern Bag bags[WIRE_MAX_BAGS];
extern uint8_t bag_count;

/* Take the map's pins, with everything off. `for_good` also makes zero each DAC's power-on value. */
void outputs_claim(const Map *map, uint16_t led_milliamps, bool for_good);
/* Forget the map. Its outputs stay driven low, in case something is still wired to them. */
void outputs_release(void);
/* An update's values. Pins change at once; pumps and DACs in their own turns. */
void outputs_set(const uint16_t *values);
/* Each strip's count and brightness. */
void outputs_set_lights(const uint16_t *values);
void outputs_off(void);

void outputs_drive_bag(Bag *bag);
/* Send one strip, if any has changed and is due. */
void outputs_refresh_strip(uint32_t now);
