/* All that the protocol and control code needs from a board. Pins are Arduino numbers. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

extern const uint8_t board_chip;

void board_feed_watchdog(void);
/* Free-running, in steps of WIRE_TICK_MICROSECONDS. */
uint16_t board_ticks(void);

bool board_receive(uint8_t *byte);
/* False while the line is busy. */
bool board_send(uint8_t byte);

bool board_has_pin(uint16_t pin);
bool board_has_pwm(uint16_t pin);
bool board_has_sensor(uint16_t input);
void board_make_output(uint8_t pin); /* low */
void board_make_input(uint8_t pin);  /* pulled up */
void board_release(uint8_t pin);
void board_write(uint8_t pin, bool high);
bool board_read(uint8_t pin);
void board_pwm(uint8_t pin, uint8_t duty);

/* Pulled up, so that an unplugged sensor reads full scale. */
void board_make_sensor(uint8_t input);
void board_release_sensor(uint8_t input);
void board_start_reading(uint8_t input);
/* False until the reading, from 0 to 1023, is ready. */
bool board_reading(uint16_t *counts);

/* The first `lit` of `leds` in one colour. Serial bytes are kept meanwhile. */
void board_show_strip(uint8_t pin, uint8_t leds, uint8_t lit, const uint8_t red_green_blue[3]);
/* False unless every byte was acknowledged. */
bool board_i2c_write(uint8_t address, const uint8_t *bytes, uint8_t count);

uint8_t board_load(uint16_t address);
void board_store(uint16_t address, uint8_t byte);
