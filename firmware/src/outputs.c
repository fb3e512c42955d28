#include "outputs.h"

#include "board.h"

#define STRIP_PERIOD (10000 / WIRE_TICK_MICROSECONDS)
#define DAC_TOP 4095
#define DAC_STORE_TICKS (50000 / WIRE_TICK_MICROSECONDS)
#define UNKNOWN 0xFFFF

typedef struct {
    uint32_t gain;     /* a regulator's output per unit of pressure, times 65536 */
    uint16_t sent;     /* what its DAC holds */
    uint8_t rounds;
    uint8_t colour[3]; /* a strip at full brightness, within the current budget */
    uint8_t lit, brightness;
    bool changed;
    uint32_t shown_at;
} Output;

Bag bags[WIRE_MAX_BAGS];
uint8_t bag_count;

static const Channel *channels;
static uint8_t count;
static Output outputs[WIRE_MAX_CHANNELS];

static uint16_t regulator_level(const Bag *bag, const Output *output) { return bag->target * output->gain >> 16; }

/* A duty of n is high for n + 1 of 256 steps. */
static void drive_pwm_regulator(const Bag *bag, const Output *output) {
    uint8_t steps = regulator_level(bag, output);
    board_pwm(bag->channel->pin, steps ? steps - 1 : 0);
}

void outputs_drive_bag(Bag *bag) {
    const Channel *channel = bag->channel;
    Output *output = &outputs[channel->index];
    if (channel->kind == KIND_PUMP) {
        board_write(channel->pin, bag->pumping);
        board_write(channel->valve, bag->shut);
    } else if (channel->kind == KIND_PWM_REGULATOR) {
        drive_pwm_regulator(bag, output);
    } else {
        uint16_t level = regulator_level(bag, output);
        const uint8_t fast_write[] = {level >> 8, (uint8_t)level};
        /* Also now and then when unchanged, in case the DAC has lost its power or its wire. */
        if (level == output->sent && ++output->rounds % 32) return;
        output->sent = board_i2c_write(channel->pin, fast_write, sizeof fast_write) ? level : UNKNOWN;
        if (output->sent == UNKNOWN) {
            bag->fault = FAULT_DAC_MISSING;
            bag_vent(bag);
        }
    }
}

static void show(const Channel *channel, Output *output) {
    uint8_t colour[3];
    for (uint8_t part = 0; part < 3; part++) colour[part] = (uint16_t)output->colour[part] * (output->brightness + 1U) >> 8;
    board_feed_watchdog();
    board_show_strip(channel->pin, channel->leds, output->lit, colour);
    output->changed = false;
}

void outputs_refresh_strip(uint32_t now) {
    static uint8_t turn;
    for (uint8_t tried = 0; tried < count; tried++) {
        turn = turn + 1 < count ? turn + 1 : 0;
        Output *output = &outputs[turn];
        if (output->changed && now - output->shown_at >= STRIP_PERIOD) {
            output->shown_at = now;
            show(&channels[turn], output);
            return;
        }
    }
}

static uint8_t at_most(uint16_t value, uint8_t most) { return value < most ? value : most; }

void outputs_set(const uint16_t *values) {
    Bag *bag = bags;
    Output *output = outputs;
    for (const Channel *channel = channels, *end = channels + count; channel < end; channel++, output++) {
        uint8_t kind = channel->kind;
        if (kind == KIND_MOTOR) {
            board_pwm(channel->pin, at_most(*values++, 255));
        } else if (kind != KIND_STRIP && kind < KIND_BUTTON) {
            uint16_t wanted = *values++;
            bool allowed = wanted <= channel->ceiling || (wanted == WIRE_SEALED && kind == KIND_PUMP);
            bag->target = bag->fault ? 0 : allowed ? wanted : channel->ceiling;
            if (kind == KIND_PWM_REGULATOR) drive_pwm_regulator(bag, output);
            bag++;
        }
    }
}

void outputs_set_lights(const uint16_t *values) {
    for (uint8_t index = 0; index < count; index++) {
        if (channels[index].kind != KIND_STRIP) continue;
        Output *output = &outputs[index];
        uint8_t lit = at_most(values[0], channels[index].leds), brightness = at_most(values[1], 255);
        output->changed |= lit != output->lit || brightness != output->brightness;
        output->lit = lit;
        output->brightness = brightness;
        values += 2;
    }
}

void outputs_off(void) {
    static const uint16_t zeros[WIRE_MAX_VALUES];
    outputs_set(zeros);
    outputs_set_lights(zeros);
    for (Bag *bag = bags; bag < bags + bag_count; bag++) {
        bag_vent(bag);
        outputs_drive_bag(bag);
    }
    for (uint8_t index = 0; index < count; index++)
        if (outputs[index].changed) show(&channels[index], &outputs[index]);
}

/* One fixed factor keeps brightness proportional and the budget safe whatever is streamed.
   A WS2812 draws up to 20 mA a colour, and 1 mA when dark. */
static void fit_colours_to(uint16_t milliamps) {
    uint32_t needed = 0, budget = milliamps * 255UL;
    for (const Channel *channel = channels; channel < channels + count; channel++) {
        if (channel->kind != KIND_STRIP) continue;
        for (uint8_t part = 0; part < 3; part++) needed += 20UL * channel->leds * at_most(channel->colour[part], 255);
        budget -= budget < channel->leds * 255UL ? budget : channel->leds * 255UL;
    }
    for (uint8_t index = 0; index < count; index++)
        for (uint8_t part = 0; part < 3; part++) {
            uint8_t asked = at_most(channels[index].colour[part], 255);
            outputs[index].colour[part] = needed <= budget ? asked : asked * budget / needed;
        }
}

static void claim_bag(const Channel *channel, Output *output) {
    bags[bag_count++] = (Bag){.channel = channel};
    if (channel->kind == KIND_PUMP) board_make_output(channel->valve);
    else output->gain = ((uint32_t)(channel->kind == KIND_DAC_REGULATOR ? DAC_TOP : 256) << 16) / channel->full_scale;
    if (channel->sensor != WIRE_NONE) board_make_sensor(channel->sensor);
}

/* An MCP4725 leaves the factory set to wake at half scale. It is deaf while it stores a new value. */
static void wake_at_zero(uint8_t address) {
    static const uint8_t store_zero[] = {0x60, 0, 0};
    board_i2c_write(address, store_zero, sizeof store_zero);
    for (uint16_t start = board_ticks(); (uint16_t)(board_ticks() - start) < DAC_STORE_TICKS;) board_feed_watchdog();
}

void outputs_claim(const Map *map, uint16_t led_milliamps, bool for_good) {
    channels = map->channels;
    count = map->count;
    bag_count = 0;
    for (uint8_t index = 0; index < count; index++) {
        const Channel *channel = &channels[index];
        outputs[index] = (Output){.sent = UNKNOWN, .changed = channel->kind == KIND_STRIP};
        if (channel->kind >= KIND_BUTTON) board_make_input(channel->pin);
        else if (channel->kind != KIND_DAC_REGULATOR) board_make_output(channel->pin);
        if (is_bag(channel)) claim_bag(channel, &outputs[index]);
    }
    outputs_off();
    fit_colours_to(led_milliamps);
    for (uint8_t index = 0; for_good && index < count; index++)
        if (channels[index].kind == KIND_DAC_REGULATOR) wake_at_zero(channels[index].pin);
}

void outputs_release(void) {
    outputs_off();
    for (const Channel *channel = channels; channel < channels + count; channel++) {
        if (channel->kind >= KIND_BUTTON) board_release(channel->pin);
        if (is_bag(channel) && channel->sensor != WIRE_NONE) board_release_sensor(channel->sensor);
    }
    count = bag_count = 0;
}
