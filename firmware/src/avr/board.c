/* ATmega328P and ATmega2560 at 16 MHz. */
#include "board.h"

#include <avr/eeprom.h>
#include <avr/interrupt.h>
#include <avr/wdt.h>
#include <util/delay.h>

#include "device.h"
#include "pins.h"
#include "wire.h"

#ifndef USART0_RX_vect
#define USART0_RX_vect USART_RX_vect
#endif
#define LATCH_TICKS (300 / WIRE_TICK_MICROSECONDS)
#define WATCHDOG_MARK 0xD06F

typedef struct {
    volatile uint8_t *port; /* DDR and PIN are the two registers before it */
    uint8_t mask;
    volatile uint8_t *timer, *compare;
    uint8_t connect;
    bool wide;
} Pin;

static const Pin pins[] = PIN_TABLE;
const uint8_t board_chip = CHIP;

static volatile uint8_t received[256], received_in;
static uint8_t received_out;
static uint16_t watchdog_mark __attribute__((section(".noinit")));

void board_feed_watchdog(void) { wdt_reset(); }
uint16_t board_ticks(void) { return TCNT1; }

static inline __attribute__((always_inline)) void keep_serial_byte(void) {
    if (!(UCSR0A & 1 << RXC0)) return;
    uint8_t slot = received_in;
    received[slot++] = UDR0;
    if (slot != received_out) received_in = slot;
}

ISR(USART0_RX_vect) { keep_serial_byte(); }

bool board_receive(uint8_t *byte) {
    if (received_in == received_out) return false;
    *byte = received[received_out++];
    return true;
}

bool board_send(uint8_t byte) {
    if (!(UCSR0A & 1 << UDRE0)) return false;
    UDR0 = byte;
    return true;
}

bool board_has_pin(uint16_t pin) { return pin >= 2 && pin < sizeof pins / sizeof *pins; }
bool board_has_pwm(uint16_t pin) { return board_has_pin(pin) && pins[pin].timer; }
bool board_has_sensor(uint16_t input) { return input < SENSOR_INPUTS; }
bool board_read(uint8_t pin) { return pins[pin].port[-2] & pins[pin].mask; }

void board_write(uint8_t pin, bool high) {
    if (high) *pins[pin].port |= pins[pin].mask;
    else *pins[pin].port &= ~pins[pin].mask;
}

void board_make_output(uint8_t pin) {
    if (pins[pin].timer) board_pwm(pin, 0);
    board_write(pin, false);
    pins[pin].port[-1] |= pins[pin].mask;
}

void board_release(uint8_t pin) {
    pins[pin].port[-1] &= ~pins[pin].mask;
    board_write(pin, false);
}

void board_make_input(uint8_t pin) {
    board_release(pin);
    board_write(pin, true);
}

void board_pwm(uint8_t number, uint8_t duty) {
    const Pin *pin = &pins[number];
    if (pin->wide) pin->compare[1] = 0;
    *pin->compare = duty;
    /* Fast PWM at zero would still pulse the pin. */
    if (duty) *pin->timer |= pin->connect;
    else *pin->timer &= ~pin->connect;
}

void board_make_sensor(uint8_t input) { board_make_input(FIRST_ANALOG + input); }
void board_release_sensor(uint8_t input) { board_release(FIRST_ANALOG + input); }

void board_start_reading(uint8_t input) {
    ADMUX = 1 << REFS0 | input;
    ADCSRA = 1 << ADEN | 1 << ADSC | 7;
}

bool board_reading(uint16_t *counts) {
    if (ADCSRA & 1 << ADSC) return false;
    *counts = ADC;
    return true;
}

/* High for 6 cycles (375 ns) for a zero and 12 (750 ns) for a one, in about 20 cycles a bit. */
static inline __attribute__((always_inline)) void send_led_byte(volatile uint8_t *port, uint8_t high, uint8_t low, uint8_t byte) {
    uint8_t bits = 8;
    __asm__ volatile("1: st %a[port], %[high] \n nop \n rjmp .+0 \n"
                     "sbrs %[byte], 7 \n st %a[port], %[low] \n"
                     "lsl %[byte] \n rjmp .+0 \n rjmp .+0 \n st %a[port], %[low] \n"
                     "nop \n rjmp .+0 \n dec %[bits] \n brne 1b"
                     : [byte] "+r"(byte), [bits] "+r"(bits)
                     : [port] "e"(port), [high] "r"(high), [low] "r"(low));
    /* Interrupts are off, and the UART holds only three bytes. */
    keep_serial_byte();
}

void board_show_strip(uint8_t pin, uint8_t leds, uint8_t lit, const uint8_t red_green_blue[3]) {
    volatile uint8_t *port = pins[pin].port;
    uint8_t low = *port & ~pins[pin].mask, high = low | pins[pin].mask, interrupts = SREG;
    uint8_t red = red_green_blue[0], green = red_green_blue[1], blue = red_green_blue[2];
    /* Without a pause, a strip takes a frame for the rest of the last one. */
    static uint16_t ended_at;
    while ((uint16_t)(board_ticks() - ended_at) < LATCH_TICKS) {}
    cli();
    for (uint8_t led = 0; led < leds; led++) {
        if (led == lit) red = green = blue = 0;
        send_led_byte(port, high, low, green);
        send_led_byte(port, high, low, red);
        send_led_byte(port, high, low, blue);
    }
    SREG = interrupts;
    ended_at = board_ticks();
}

/* I2C by hand, at about 200 kHz: unlike the TWI unit, it cannot hang on a stuck bus.
   A line is pulled low by making it an output. */
static bool i2c_bit(bool high) {
    if (high) SDA_DDR &= ~SDA_MASK;
    else SDA_DDR |= SDA_MASK;
    _delay_us(1.5);
    SCL_DDR &= ~SCL_MASK;
    _delay_us(2);
    high = SDA_PIN & SDA_MASK;
    SCL_DDR |= SCL_MASK;
    return high;
}

static bool i2c_byte(uint8_t byte) {
    for (uint8_t bit = 0x80; bit; bit >>= 1) i2c_bit(byte & bit);
    return !i2c_bit(true);
}

bool board_i2c_write(uint8_t address, const uint8_t *bytes, uint8_t count) {
    /* A reset in the middle of a write can leave a DAC holding the data line. Clock it free. */
    board_release(SDA_NUMBER);
    board_release(SCL_NUMBER);
    for (uint8_t pulse = 0; _delay_us(2), !(SDA_PIN & SDA_MASK); pulse++) {
        if (pulse == 9) return false;
        SCL_DDR |= SCL_MASK;
        _delay_us(2);
        SCL_DDR &= ~SCL_MASK;
    }
    SDA_DDR |= SDA_MASK;
    _delay_us(1);
    SCL_DDR |= SCL_MASK;
    bool acknowledged = i2c_byte(address << 1);
    while (acknowledged && count--) acknowledged = i2c_byte(*bytes++);
    SDA_DDR |= SDA_MASK;
    _delay_us(1.5);
    SCL_DDR &= ~SCL_MASK;
    _delay_us(2);
    SDA_DDR &= ~SDA_MASK;
    return acknowledged;
}

uint8_t board_load(uint16_t address) { return eeprom_read_byte((const uint8_t *)address); }
void board_store(uint16_t address, uint8_t byte) { eeprom_write_byte((uint8_t *)address, byte); }

/* Restart without a hardware reset, after which the old Nano bootloader would loop for ever.
   If this interrupt cannot run, the watchdog's next timeout does reset the chip. */
ISR(WDT_vect) {
    watchdog_mark = WATCHDOG_MARK;
    __asm__ volatile("jmp 0");
}

static void start_watchdog(void) {
    wdt_reset();
    MCUSR = 0;
    WDTCSR = 1 << WDCE | 1 << WDE;
    WDTCSR = 1 << WDIF | 1 << WDIE | 1 << WDE | WDTO_30MS;
}

/* 8-bit fast PWM at 977 Hz, and timer 1 as the clock. */
static void start_timers(void) {
    TCCR0A = 1 << WGM01 | 1 << WGM00;
    TCCR0B = 1 << CS01 | 1 << CS00;
    TCCR2A = 1 << WGM21 | 1 << WGM20;
    TCCR2B = 1 << CS22;
#ifdef TCCR3A
    TCCR3A = TCCR4A = TCCR5A = 1 << WGM30;
    TCCR3B = TCCR4B = TCCR5B = 1 << WGM32 | 1 << CS31 | 1 << CS30;
#endif
    TCCR1A = 0;
    TCCR1B = 1 << CS11 | 1 << CS10;
}

int main(void) {
    bool after_watchdog = watchdog_mark == WATCHDOG_MARK || MCUSR & 1 << WDRF;
    watchdog_mark = 0;
    start_watchdog();
    start_timers();
    device_start(after_watchdog);
    UCSR0A = 1 << U2X0;
    UBRR0 = F_CPU / 8 / WIRE_BAUD - 1;
    UCSR0C = 1 << UCSZ01 | 1 << UCSZ00;
    UCSR0B = 1 << RXEN0 | 1 << TXEN0 | 1 << RXCIE0;
    sei();
    for (;;) device_step();
}
