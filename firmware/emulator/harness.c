/* An AVR in simavr, for ctypes. It replaces simavr's deep receive buffer with the real UART's
   three bytes, and adds MCP4725s, grounded inputs and a log of pin edges. */
#include <avr_adc.h>
#include <avr_extint.h>
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define QUEUE 65536
#define EDGES (1 << 20)
#define PORTS 12
#define DACS 8

typedef struct {
    uint8_t bytes[QUEUE];
    uint32_t in, out;
} Queue;

typedef struct Harness Harness;

typedef struct {
    Harness *harness;
    avr_ioport_t *registers;
    uint8_t grounded;
} Port;

typedef struct {
    Harness *harness;
    uint8_t pin, level;
} Probe;

struct Harness {
    avr_t *avr;
    avr_uart_t *uart;
    Queue line, sent;
    avr_cycle_count_t next_arrival;
    uint8_t held[3], held_count;
    uint32_t overruns;
    Port ports[PORTS];
    Probe probes[256];
    uint64_t edges[EDGES];
    uint32_t edge_count;
    struct {
        Port *port;
        uint8_t sda_mask, scl_mask, present, bits, bytes[4], count;
        bool sda, scl;
        uint16_t level[DACS], wake_level[DACS];
    } i2c;
};

static void push(Queue *queue, uint8_t byte) {
    if (queue->in - queue->out < QUEUE) queue->bytes[queue->in++ % QUEUE] = byte;
}

static avr_cycle_count_t cycles_per_byte(Harness *h) {
    uint32_t divisor = avr_regbit_get(h->avr, h->uart->ubrrl) | avr_regbit_get(h->avr, h->uart->ubrrh) << 8;
    return 10 * (divisor + 1) * (avr_regbit_get(h->avr, h->uart->u2x) ? 8 : 16);
}

static void arrive(Harness *h) {
    uint8_t byte = h->line.bytes[h->line.out++ % QUEUE];
    bool another = h->line.in != h->line.out;
    h->next_arrival = another ? h->next_arrival + cycles_per_byte(h) : UINT64_MAX;
    if (!avr_regbit_get(h->avr, h->uart->rxen)) {
        h->held_count = 0;
    } else if (h->held_count >= (another ? 2 : 3)) {
        /* The third byte waits in the shift register only until the next start bit. */
        h->overruns++;
    } else {
        h->held[h->held_count++] = byte;
        avr_raise_interrupt(h->avr, &h->uart->rxc);
    }
}

static uint8_t read_data(avr_t *avr, avr_io_addr_t address, void *harness) {
    Harness *h = harness;
    uint8_t byte = h->held[0];
    (void)address;
    if (h->held_count) memmove(h->held, h->held + 1, --h->held_count);
    avr_clear_interrupt(avr, &h->uart->rxc);
    avr_regbit_clear(avr, h->uart->rxc.raised);
    if (h->held_count) avr_raise_interrupt(avr, &h->uart->rxc);
    return byte;
}

static void transmit(avr_irq_t *irq, uint32_t byte, void *harness) {
    (void)irq;
    push(&((Harness *)harness)->sent, byte);
}

/* An input reads high unless something grounds it. */
static uint8_t read_pins(avr_t *avr, avr_io_addr_t address, void *param) {
    Port *port = param;
    uint8_t outputs = avr->data[port->registers->r_ddr];
    (void)address;
    return (avr->data[port->registers->r_port] & outputs) | (~port->grounded & ~outputs);
}

static void finish_i2c_byte(Harness *h) {
    const uint8_t *bytes = h->i2c.bytes;
    uint8_t dac = (bytes[0] >> 1) - 0x60;
    if (dac >= DACS || !(h->i2c.present >> dac & 1)) return;
    h->i2c.port->grounded |= h->i2c.sda_mask;
    if (h->i2c.count == 2 && bytes[1] < 0x10) h->i2c.level[dac] = bytes[1] << 8 | bytes[2];
    if (h->i2c.count == 3 && bytes[1] == 0x60) h->i2c.level[dac] = h->i2c.wake_level[dac] = bytes[2] << 4 | bytes[3] >> 4;
}

static void watch_i2c(avr_irq_t *irq, uint32_t outputs, void *harness) {
    Harness *h = harness;
    outputs &= ~h->avr->data[h->i2c.port->registers->r_port]; /* only an output that is low pulls a line down */
    bool sda = !(outputs & h->i2c.sda_mask), scl = !(outputs & h->i2c.scl_mask);
    (void)irq;
    if (scl && h->i2c.scl && sda != h->i2c.sda) {
        h->i2c.bits = 0;
        h->i2c.count = sda ? sizeof h->i2c.bytes : 0;
    } else if (scl && !h->i2c.scl && h->i2c.count < sizeof h->i2c.bytes) {
        if (h->i2c.bits++ < 8) h->i2c.bytes[h->i2c.count] = h->i2c.bytes[h->i2c.count] << 1 | sda;
    } else if (!scl && h->i2c.scl) {
        h->i2c.port->grounded &= ~h->i2c.sda_mask;
        if (h->i2c.bits == 8) finish_i2c_byte(h);
        if (h->i2c.bits == 9) h->i2c.bits = 0, h->i2c.count++;
    }
    h->i2c.sda = sda;
    h->i2c.scl = scl;
}

static void log_edge(avr_irq_t *irq, uint32_t value, void *param) {
    Probe *probe = param;
    Harness *h = probe->harness;
    (void)irq;
    if ((value & 1) != probe->level && h->edge_count < EDGES)
        h->edges[h->edge_count++] = h->avr->cycle << 9 | probe->pin << 1 | (value & 1);
    probe->level = value & 1;
}

static void take_over_read(avr_t *avr, avr_io_addr_t address, avr_io_read_t read, void *param) {
    avr->io[AVR_DATA_TO_IO(address)].r.c = read;
    avr->io[AVR_DATA_TO_IO(address)].r.param = param;
}

static void keep_quiet(avr_t *avr, const int level, const char *format, va_list arguments) {
    (void)avr, (void)level, (void)format, (void)arguments;
}

/* Undo what a reset does to simavr's settings: sleeping in UART polls, and polling INTx pins. */
static void keep_fast(Harness *h) {
    h->uart->flags = 0;
    for (int line = 0; line < EXTINT_COUNT; line++) avr_extint_set_strict_lvl_trig(h->avr, line, 0);
}

Harness *harness_new(const char *mcu) {
    Harness *h = calloc(1, sizeof *h);
    avr_global_logger_set(keep_quiet);
    avr_t *avr = h->avr = avr_make_mcu_by_name(mcu);
    avr_init(avr);
    avr->frequency = 16000000;
    avr->vcc = avr->avcc = avr->aref = 5000;
    avr->codeend = avr->flashend;
    h->next_arrival = UINT64_MAX;
    for (avr_io_t *io = avr->io_port; io; io = io->next) {
        if (!strcmp(io->kind, "uart") && ((avr_uart_t *)io)->name == '0') h->uart = (avr_uart_t *)io;
        if (strcmp(io->kind, "port")) continue;
        Port *port = &h->ports[((avr_ioport_t *)io)->name - 'A'];
        *port = (Port){h, (avr_ioport_t *)io, 0};
        take_over_read(avr, port->registers->r_pin, read_pins, port);
    }
    take_over_read(avr, h->uart->r_udr, read_data, h);
    avr_irq_register_notify(h->uart->io.irq + UART_IRQ_OUTPUT, transmit, h);
    keep_fast(h);
    return h;
}

void harness_free(Harness *h) {
    avr_terminate(h->avr);
    free(h->avr);
    free(h);
}

uint8_t *harness_flash(Harness *h) { return h->avr->flash; }
uint8_t *harness_memory(Harness *h) { return h->avr->data; }
uint64_t harness_cycles(Harness *h) { return h->avr->cycle; }
uint32_t harness_overruns(Harness *h) { return h->overruns; }
uint16_t *harness_dac_levels(Harness *h) { return h->i2c.level; }
uint16_t *harness_dac_wake_levels(Harness *h) { return h->i2c.wake_level; }
void harness_jump(Harness *h, uint32_t address) { h->avr->pc = address; }

/* As the reset pin does. `start` is the bootloader's address, or 0 without one. */
void harness_reset(Harness *h, uint32_t start) {
    h->avr->reset_pc = start;
    avr_reset(h->avr);
    /* simavr leaves the extended registers as they were. */
    for (Port *port = h->ports; port < h->ports + PORTS; port++)
        if (port->registers) h->avr->data[port->registers->r_port] = h->avr->data[port->registers->r_ddr] = 0;
    avr_regbit_set(h->avr, h->avr->reset_flags.extrf);
    h->held_count = 0;
}

/* False if the chip has crashed. */
bool harness_run(Harness *h, uint64_t cycles) {
    avr_t *avr = h->avr;
    keep_fast(h);
    for (avr_cycle_count_t end = avr->cycle + cycles; avr->cycle < end;) {
        int state = avr_run(avr);
        if (state == cpu_Crashed || state == cpu_Done) return false;
        if (avr->cycle >= h->next_arrival) arrive(h);
    }
    return true;
}

void harness_write(Harness *h, const uint8_t *bytes, uint32_t count) {
    if (count && h->line.in == h->line.out) h->next_arrival = h->avr->cycle + cycles_per_byte(h);
    while (count--) push(&h->line, *bytes++);
}

uint32_t harness_read(Harness *h, uint8_t *bytes, uint32_t room) {
    uint32_t count = 0;
    while (count < room && h->sent.out != h->sent.in) bytes[count++] = h->sent.bytes[h->sent.out++ % QUEUE];
    return count;
}

bool harness_drives_high(Harness *h, char port, int bit) {
    avr_ioport_t *registers = h->ports[port - 'A'].registers;
    return (h->avr->data[registers->r_port] & h->avr->data[registers->r_ddr]) >> bit & 1;
}

void harness_ground(Harness *h, char port, int bit, bool grounded) {
    h->ports[port - 'A'].grounded = (h->ports[port - 'A'].grounded & ~(1 << bit)) | grounded << bit;
}

void harness_set_millivolts(Harness *h, int input, uint32_t millivolts) {
    avr_raise_irq(avr_io_getirq(h->avr, AVR_IOCTL_ADC_GETIRQ, input), millivolts);
}

/* `present` has a bit for each address from 0x60. */
void harness_attach_dacs(Harness *h, char port, int sda_bit, int scl_bit, uint8_t present) {
    h->i2c.port = &h->ports[port - 'A'];
    h->i2c.sda_mask = 1 << sda_bit;
    h->i2c.scl_mask = 1 << scl_bit;
    h->i2c.present = present;
    h->i2c.sda = h->i2c.scl = true;
    avr_irq_register_notify(h->i2c.port->registers->io.irq + IOPORT_IRQ_DIRECTION_ALL, watch_i2c, h);
}

void harness_probe(Harness *h, char port, int bit, uint8_t pin) {
    h->probes[pin] = (Probe){h, pin, 0};
    avr_irq_register_notify(h->ports[port - 'A'].registers->io.irq + bit, log_edge, &h->probes[pin]);
}

/* The edges since the last call, each as cycle << 9 | pin << 1 | level. Valid until the next run. */
uint64_t *harness_take_edges(Harness *h, uint32_t *count) {
    *count = h->edge_count;
    h->edge_count = 0;
    return h->edges;
}
