#include "bag.h"

#define TICKS_PER_CENTISECOND (10000UL / WIRE_TICK_MICROSECONDS)
#define LAG_TICKS 4096 /* 16 ms */
#define BAND (8 * 16L) /* 128 Pa: above the noise of a 10-bit reading */
#define MOVED (5 * 16L) /* 80 Pa: below the band, so that topping up a leak counts */
#define FULL_SCALE_COUNTS 1015
#define NEARLY_EMPTY 60 /* about 1 kPa */

void bag_vent(Bag *bag) {
    bag->target = 0;
    bag->pumping = bag->shut = false;
}

/* On and off, but on where the pressure is heading. The measured slope stands in for the bag's
   volume, so one setting serves large and small bags. */
static void steer(Bag *bag) {
    int32_t target = bag->target * 16L, rise = bag->smooth - bag->lagging;
    int32_t after_pump = bag->smooth + (rise > 0 ? rise * 5 / 2 : 0); /* a pump coasts for about 40 ms */
    int32_t after_valve = bag->smooth + (rise < 0 ? rise * 2 : 0);
    if (bag->target == WIRE_SEALED) {
        bag->pumping = false;
        bag->shut = true;
    } else if (target <= BAND) {
        bag->pumping = bag->shut = false;
    } else {
        bag->shut = after_valve <= target + (bag->shut ? 2 * BAND : BAND / 2);
        bag->pumping = bag->shut && after_pump < target - (bag->pumping ? 0 : BAND);
    }
}

/* 1 if the pressure should be rising, -1 if falling, 0 if neither. */
static int8_t expected_direction(const Bag *bag) {
    if (bag->channel->kind == KIND_PUMP) return bag->pumping ? 1 : -(!bag->shut && bag->pressure > 2 * NEARLY_EMPTY);
    int16_t shortfall = (int16_t)bag->target - bag->pressure;
    return (shortfall > 4 * NEARLY_EMPTY) - (shortfall < -4 * NEARLY_EMPTY);
}

/* Only new ground in the expected direction counts as an answer, so noise cannot keep giving one. */
static bool is_stuck(Bag *bag, uint16_t ticks) {
    int8_t direction = expected_direction(bag);
    if (direction && direction != bag->direction) {
        bag->direction = direction;
        bag->moved_to = bag->lagging;
    }
    int32_t progress = (bag->lagging - bag->moved_to) * bag->direction;
    if (progress >= MOVED || (!direction && progress < 0)) bag->moved_to = bag->lagging;
    if (progress >= MOVED) bag->unanswered_ticks = 0;
    else if (direction) bag->unanswered_ticks += ticks;
    else bag->unanswered_ticks -= bag->unanswered_ticks < ticks / 16U ? bag->unanswered_ticks : ticks / 16U;
    return bag->unanswered_ticks > bag->channel->response_time * TICKS_PER_CENTISECOND;
}

static uint8_t diagnose(Bag *bag, uint16_t counts, uint16_t ticks) {
    const Channel *channel = bag->channel;
    if (counts >= FULL_SCALE_COUNTS || counts < channel->sensor_zero / 2) return FAULT_SENSOR_UNPLUGGED;
    if (bag->smooth / 16 > channel->ceiling + channel->ceiling / 8 + NEARLY_EMPTY / 2) return FAULT_OVER_PRESSURE;

    if (is_stuck(bag, ticks)) return FAULT_SENSOR_STUCK;

    /* A rest earns back only its own length, so short pauses cannot keep a pump running for ever. */
    if (bag->pumping) bag->pump_ticks += ticks;
    else bag->pump_ticks -= bag->pump_ticks < ticks ? bag->pump_ticks : ticks;
    return bag->pump_ticks > channel->pump_time * TICKS_PER_CENTISECOND ? FAULT_PUMP_TIME : FAULT_NONE;
}

void bag_step(Bag *bag, uint16_t counts, uint16_t ticks) {
    int32_t fine = (int32_t)(int16_t)(counts - bag->channel->sensor_zero) * bag->channel->sensor_gain >> 4;
    if (fine > 16L * WIRE_WORD_MAX) fine = 16L * WIRE_WORD_MAX;
    if (fine < -16L * WIRE_PRESSURE_OFFSET) fine = -16L * WIRE_PRESSURE_OFFSET;
    bag->smooth += (fine - bag->smooth) >> 1;
    bag->lagging += ((bag->smooth - bag->lagging) >> 2) * (ticks < LAG_TICKS ? ticks : LAG_TICKS) >> 10;
    int32_t pressure = bag->smooth >> 4, highest = WIRE_WORD_MAX - WIRE_PRESSURE_OFFSET;
    bag->pressure = (int16_t)(pressure > highest ? highest : pressure);
    if (!bag->fault) bag->fault = diagnose(bag, counts, ticks);
    if (bag->fault) bag_vent(bag);
    else if (bag->channel->kind == KIND_PUMP) steer(bag);
}
