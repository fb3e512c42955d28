/* The portable firmware on the host, for fuzzing under sanitizers. Standard input is the serial line.
   With an argument it only decodes, and prints each frame. */
#include <assert.h>
#include <stdio.h>

#include "board.h"
#include "device.h"
#include "link.h"

const uint8_t board_chip = 0;
static uint8_t eeprom[1024];
static uint16_t ticks;
static int next = EOF;

void board_feed_watchdog(void) {}
uint16_t board_ticks(void) { return ticks += 40; }
bool board_send(uint8_t byte) { return putchar(byte) != EOF; }
bool board_has_pin(uint16_t pin) { return pin >= 2 && pin < 20; }
bool board_has_pwm(uint16_t pin) { return pin == 3 || pin == 5; }
bool board_has_sensor(uint16_t input) { return input < 6; }
void board_make_output(uint8_t pin) { assert(board_has_pin(pin)); }
void board_make_input(uint8_t pin) { assert(board_has_pin(pin)); }
void board_release(uint8_t pin) { assert(board_has_pin(pin)); }
void board_write(uint8_t pin, bool high) { (void)high, assert(board_has_pin(pin)); }
bool board_read(uint8_t pin) { return assert(board_has_pin(pin)), false; }
void board_pwm(uint8_t pin, uint8_t duty) { (void)duty, assert(board_has_pwm(pin)); }
void board_make_sensor(uint8_t input) { assert(board_has_sensor(input)); }
void board_release_sensor(uint8_t input) { assert(board_has_sensor(input)); }
void board_start_reading(uint8_t input) { assert(board_has_sensor(input)); }
bool board_reading(uint16_t *counts) { return *counts = ticks * 7 % 1024, true; }
uint8_t board_load(uint16_t address) { return eeprom[address]; }
void board_store(uint16_t address, uint8_t byte) { eeprom[address] = byte; }

bool board_receive(uint8_t *byte) {
    bool waiting = next != EOF;
    *byte = next;
    next = EOF;
    return waiting;
}

void board_show_strip(uint8_t pin, uint8_t leds, uint8_t lit, const uint8_t colour[3]) {
    (void)colour, assert(board_has_pin(pin) && lit <= leds && leds <= WIRE_MAX_STRIP_LEDS);
}

bool board_i2c_write(uint8_t address, const uint8_t *bytes, uint8_t count) {
    return assert(address >> 3 == 0x0C && (count == 3 || bytes[0] < 0x10)), true;
}

int main(int count, char **arguments) {
    Decoder decoder = {.update_words = 3, .light_words = 2};
    (void)arguments;
    if (count == 1) device_start(false);
    while ((next = getchar()) != EOF) {
        if (count == 1) {
            for (int step = 0; step < 4; step++) device_step();
        } else if (decode(&decoder, next)) {
            printf("%d %d", decoder.type, decoder.sequence);
            for (int word = 0; word < decoder.length / 2; word++) printf(" %d", decoder.content.words[word]);
            putchar('\n');
        }
    }
    if (count == 1) device_start(false);
}
