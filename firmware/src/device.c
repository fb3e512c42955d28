#include "device.h"

#include "board.h"
#include "link.h"
#include "outputs.h"

#define MILLISECONDS(count) ((count) * (1000UL / WIRE_TICK_MICROSECONDS))
#define ROUND_PERIOD MILLISECONDS(2)
#define STATUS_PERIOD MILLISECONDS(10)
#define IDENTITY_PERIOD MILLISECONDS(100)
#define DEBOUNCE MILLISECONDS(4)
#define LONGEST_COURTESY MILLISECONDS(1)

static Map map;
static Decoder decoder;
static uint8_t flags, next_update;
static bool loading; /* a new map is arriving, and no output is driven from it yet */
static uint16_t buttons, missed;
static uint32_t now, heard_at;

static struct {
    uint8_t frame[LONGEST_FRAME], length, sent, sequence;
    bool identity_wanted, answer_wanted;
    Answer answer;
} outbox;

static void go_quiet(uint8_t flag) {
    if (!(flags & flag)) outputs_off();
    flags |= flag;
}

static void take_update(void) {
    if (!(flags & FLAG_CONFIGURED)) return;
    bool lights = decoder.type == MESSAGE_LIGHTS;
    if (!(flags & FLAG_STOPPED) && !lights) outputs_set(decoder.content.update.values);
    if (!(flags & (FLAG_STOPPED | FLAG_SILENT)) && lights) outputs_set_lights(decoder.content.update.values);
    if (!(flags & FLAG_SILENT)) missed += (decoder.sequence - next_update) & 0x7F;
    next_update = decoder.sequence + 1;
    if (lights) return;
    flags &= ~FLAG_SILENT;
    heard_at = now;
}

static void forget_map(void) {
    outputs_release();
    flags = (flags & ~FLAG_CONFIGURED) | FLAG_SILENT;
    map.count = 0;
    loading = true;
}

/* Channels arrive in order from 0. One may come twice, if its answer was lost. */
static bool take_channel(const Channel *channel) {
    if (channel->index == 0) forget_map();
    if (!loading || channel->index > map.count || channel->index >= WIRE_MAX_CHANNELS) return false;
    map.channels[channel->index] = *channel;
    map.count = channel->index + 1;
    return true;
}

static bool commit(const Commit *request) {
    if (!loading) return flags & FLAG_CONFIGURED; /* asked again, because the answer was lost */
    if (request->channels != map.count || !map_is_valid(&map)) return false;
    loading = false;
    map_store(&map);
    outputs_claim(&map, request->led_milliamps, true);
    decoder.update_words = decoder.light_words = 0;
    for (const Channel *channel = map.channels; channel < map.channels + map.count; channel++)
        *(channel->kind == KIND_STRIP ? &decoder.light_words : &decoder.update_words) += value_count(channel);
    flags |= FLAG_CONFIGURED | FLAG_SILENT;
    return true;
}

static bool clear_faults(void) {
    for (Bag *bag = bags; bag < bags + bag_count; bag++)
        if (bag->fault) *bag = (Bag){.channel = bag->channel};
    flags &= ~(FLAG_STOPPED | FLAG_WATCHDOG);
    return true;
}

static void take_request(void) {
    uint8_t type = decoder.type;
    outbox.identity_wanted |= type == MESSAGE_HELLO;
    if (type != MESSAGE_CHANNEL && type != MESSAGE_COMMIT && type != MESSAGE_CLEAR) return;
    bool accepted = type == MESSAGE_CHANNEL  ? take_channel(&decoder.content.channel)
                    : type == MESSAGE_COMMIT ? commit(&decoder.content.commit)
                                             : clear_faults();
    outbox.answer = (Answer){.sequence = decoder.sequence, .accepted = accepted};
    outbox.answer_wanted = true;
}

/* A button shorts its pin to ground when pressed. A stop button does so until pressed, so a cut wire stops too. */
static void read_buttons(void) {
    static uint16_t last;
    static uint32_t changed_at;
    uint16_t pressed = 0, stops = 0, bit = 1;
    for (const Channel *channel = map.channels; channel < map.channels + map.count; channel++, bit <<= 1) {
        if (channel->kind < KIND_BUTTON) continue;
        if (channel->kind == KIND_STOP_BUTTON) stops |= bit;
        if (board_read(channel->pin) == (channel->kind == KIND_STOP_BUTTON)) pressed |= bit;
    }
    /* A stop counts as soon as two rounds agree, however much another button bounces. */
    if (pressed & last & stops) go_quiet(FLAG_STOPPED);
    if (pressed != last) changed_at = now;
    last = pressed;
    if (now - changed_at >= DEBOUNCE) buttons = pressed;
}

static void fill_status(Status *status) {
    *status = (Status){now >> 14, now, flags, buttons, decoder.spoiled, missed, {0}, {0}};
    for (uint8_t index = 0; index < bag_count; index++) {
        status->pressures[index] = bags[index].pressure + WIRE_PRESSURE_OFFSET;
        status->faults[index] = bags[index].fault;
    }
}

/* The board speaks first, since bytes from the host can keep a bootloader from ever starting it. */
static bool report(void) {
    static uint32_t status_at, identity_at = -(uint32_t)IDENTITY_PERIOD;
    Content content;
    uint8_t type;
    if (outbox.sent < outbox.length) return false;
    if (outbox.answer_wanted) {
        type = MESSAGE_ANSWER;
        content.answer = outbox.answer;
        outbox.answer_wanted = false;
    } else if (outbox.identity_wanted || (flags & FLAG_SILENT && now - identity_at >= IDENTITY_PERIOD)) {
        type = MESSAGE_IDENTITY;
        content.identity = (Identity){WIRE_PROTOCOL, board_chip, WIRE_BUILD >> 14, WIRE_BUILD & WIRE_WORD_MAX, flags};
        outbox.identity_wanted = false;
        identity_at = now;
    } else if (flags & FLAG_CONFIGURED && now - status_at >= STATUS_PERIOD) {
        type = MESSAGE_STATUS;
        fill_status(&content.status);
        status_at = now;
    } else {
        return false;
    }
    outbox.length = encode(type, outbox.sequence++, &content, outbox.frame);
    outbox.sent = 0;
    return true;
}

/* A round reads the buttons, tends every bag, and only then sends one strip. So however many
   strips there are, no bag goes unwatched for longer than one of them takes. */
static void work_on_round(void) {
    static enum __attribute__((packed)) { RESTING, NEXT_BAG, READING } stage;
    static uint8_t index;
    static uint16_t ticks;
    static uint32_t round_at;
    uint16_t counts;
    if (stage == RESTING) {
        if (now - round_at < ROUND_PERIOD) return;
        ticks = now - round_at < MILLISECONDS(100) ? now - round_at : MILLISECONDS(100);
        round_at = now;
        read_buttons();
        index = 0;
        stage = NEXT_BAG;
    } else if (index >= bag_count) {
        outputs_refresh_strip(now);
        stage = RESTING;
    } else if (stage == NEXT_BAG && bags[index].channel->sensor != WIRE_NONE) {
        board_start_reading(bags[index].channel->sensor);
        stage = READING;
    } else if (stage == NEXT_BAG) {
        outputs_drive_bag(&bags[index++]);
    } else if (board_reading(&counts)) {
        bag_step(&bags[index], counts, ticks);
        outputs_drive_bag(&bags[index++]);
        stage = NEXT_BAG;
    }
}

void device_start(bool after_watchdog) {
    map_load(&map);
    outputs_claim(&map, 0, false);
    flags = FLAG_SILENT | (after_watchdog ? FLAG_WATCHDOG : 0);
}

void device_step(void) {
    uint8_t byte;
    while (board_receive(&byte)) {
        if (!decode(&decoder, byte)) continue;
        if (decoder.type == MESSAGE_UPDATE || decoder.type == MESSAGE_LIGHTS) take_update();
        else take_request();
    }
    if (outbox.sent < outbox.length && board_send(outbox.frame[outbox.sent])) outbox.sent++;

    /* Other work waits for a frame that is arriving, which keeps its outputs prompt, but not for long. */
    uint16_t elapsed = board_ticks() - (uint16_t)now;
    if (decoder.state == INSIDE && elapsed < LONGEST_COURTESY) return;
    now += elapsed;
    board_feed_watchdog();
    if (now - heard_at > MILLISECONDS(WIRE_SILENCE_MILLISECONDS)) go_quiet(FLAG_SILENT);
    if (!report() && flags & FLAG_CONFIGURED) work_on_round();
}
