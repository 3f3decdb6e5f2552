/* A real program for the command driver. It takes sd-cli's arguments or MNN's, and paints discs
 * that follow the prompt, the seed and the steps. PAINTER in the environment makes it misbehave. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIDE = 128, ROW = 1 + 3 * SIDE, RAW = SIDE * ROW };
static uint8_t pixels[RAW], packed[RAW + 11] = {0x78, 1, 1};
static uint64_t state;

const char *adapter(void); /* in libMNN.so, which the farm must push and put on the path */

static int draw(int below) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % below;
}

static void paint(int steps) {
    for (int disc = 0; disc < 30; disc++) {
        int cx = draw(SIDE), cy = draw(SIDE), radius = disc ? 8 + draw(30) : 400;
        int colour[3] = {30 + draw(190), 30 + draw(190), 30 + draw(190)};
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++) {
                double far = 1.0 * ((x - cx) * (x - cx) + (y - cy) * (y - cy)) / (radius * radius);
                double cover = far > 1 ? 0 : far > 0.7 ? (1 - far) / 0.3 : 1;
                uint8_t *pixel = pixels + y * ROW + 1 + 3 * x;
                for (int c = 0; c < 3; c++)
                    pixel[c] += cover * (colour[c] + steps - 25 * far - pixel[c]);
            }
    }
}

static void big_endian(uint8_t *to, uint32_t value) {
    for (int i = 0; i < 4; i++) to[i] = value >> (24 - 8 * i);
}

static void chunk(FILE *file, const char *name, const uint8_t *data, uint32_t size) {
    uint8_t word[4];
    uint32_t crc = ~0u;
    big_endian(word, size);
    fwrite(word, 1, 4, file);
    for (uint32_t i = 0; i < size + 4; i++) {
        crc ^= fputc(i < 4 ? name[i] : data[i - 4], file);
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    big_endian(word, ~crc);
    fwrite(word, 1, 4, file);
}

static void write_png(FILE *file) {
    uint8_t header[13] = {0, 0, 0, SIDE, 0, 0, 0, SIDE, 8, 2};
    uint32_t a = 1, b = 0;
    for (int i = 0; i < RAW; i++) a = (a + pixels[i]) % 65521, b = (b + a) % 65521;
    packed[3] = RAW & 255, packed[4] = RAW >> 8, packed[5] = ~packed[3], packed[6] = ~packed[4];
    memcpy(packed + 7, pixels, RAW);
    big_endian(packed + 7 + RAW, b << 16 | a);
    fputs("\x89PNG\r\n\x1a\n", file);
    chunk(file, "IHDR", header, sizeof header);
    chunk(file, "IDAT", packed, sizeof packed);
    chunk(file, "IEND", header, 0);
}

static const char *argument(char **argv, const char *flag, int position) {
    if (argv[1][0] != '-') return argv[position];
    while (strcmp(argv[1], flag)) argv += 2;
    return argv[2];
}

static int told(const char *what) { return getenv("PAINTER") && !strcmp(getenv("PAINTER"), what); }

static volatile sig_atomic_t interrupted;
static void note(int number) { interrupted = number; }

/* Its arguments after the image's path, with the content of one that is a file. */
static void echo_more(int argc, char **argv, FILE *out) {
    for (int i = 15; i < argc; i++) {
        FILE *in = fopen(argv[i], "rb");
        fprintf(out, "|%s", in ? "" : argv[i]);
        for (int c; in && (c = fgetc(in)) != EOF;) fputc(c, out);
    }
}

int main(int argc, char **argv) {
    if (argc < 9) return puts("usage: see docs/drivers.md") < 0; /* MNN exits 0 too */
    const char *prompt = argument(argv, "--prompt", 8);
    int steps = atoi(argument(argv, "--steps", 5));
    state = strtoull(argument(argv, "--seed", 6), 0, 10);
    for (const char *c = prompt; *c; c++) state = state * 131 + *c;
    if (told("deaf")) signal(SIGINT, note);
    setvbuf(stdout, 0, _IONBF, 0);
#ifdef LINKED
    printf("INFO: Loading MediaTek NeuronAdapter .so from: %s\n", adapter());
    puts("INFO: Neuron api version: 9.2.0");
#endif
    for (int line = 1; told("verbose") && line <= 3000; line++)
        printf(line == 1500 ? "falling back to the CPU at %d\n" : "tensor %d read\n", line);
    puts("INFO: Replacing 9 out of 9 node(s) with delegate (DispatchDelegate)");
    int shown = told("slow") || told("deaf") ? 1 : steps;
    for (int step = 1; step <= shown; step++)
        printf(argv[1][0] == '-' ? "\r  |==>| %2$d/%3$d - 9it/s\033[K" : "Progress: %1$d%%\n",
               100 * step / steps, step, steps);
    if (told("slow")) sleep(100);
    while (told("deaf") && !interrupted) usleep(10000);
    puts("\ndecoding");
    if (told("crash")) raise(SIGSEGV);
    if (told("fail")) return fputs("cannot read the tokenizer\n", stderr), 3;
    if (told("hang")) signal(SIGHUP, SIG_IGN), fork(), sleep(100);
    FILE *file = fopen(argument(argv, "--output", 7), "wb");
#ifndef FLAT
    paint(steps);
#endif
    told("echo") ? (void)fputs(prompt, file) : write_png(file);
    if (told("echo")) echo_more(argc, argv, file);
    return fclose(file);
}
