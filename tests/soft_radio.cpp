// A SoapySDR device made of software, for the tests. It registers only as "driver=soft", so that no test can
// reach a real radio. It imitates what a real driver's source does, and samples drive its clock.
//
//   like=hackrf|plutosdr|uhd|bladerf|lime|limemini|rtlsdr    whose lists, defaults and habits it has
//   air=FILE      a transmitter stores what it aired there; a receiver hears that, and then only noise
//   log=FILE      its settings when the stream last began, as JSON
//   socket=N      the channel that the cable is on
//   offset=HZ     the receiver's carrier error
//   skip=N        the receiver begins N samples into the air
//   overflow=N, lost=M    the receiver drops M samples after delivering N
//   paced=1       time passes by the wall clock, so a late writer causes an underrun
//   keeps=N       the transmitter stores its first N samples at once, and no more
//   dies=N, death=timeout|error|throw|hang    what it does after N samples
//   opens=N       setupStream throws after N successes
//   ignores=rate|frequency|gain|bandwidth|antenna|agc|clock|lock    a setting that silently has no effect
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <complex>
#include <cstdio>
#include <fstream>
#include <thread>

using namespace SoapySDR;
using Sample = std::complex<float>;
using Samples = std::vector<Sample>;
using Names = std::vector<std::string>;
using Clock = std::chrono::steady_clock;

static RangeList only(std::vector<double> megahertz) {
    RangeList ranges;
    for (double value : megahertz) ranges.emplace_back(value * 1e6, value * 1e6);
    return ranges;
}

// Pairs are indexed by direction: transmit, then receive.
struct Model {
    size_t channels[2];
    RangeList rates, filters[2];
    Range frequencies, gains[2];
    Names stages, antennas[2], clocks;
    bool agc, counts_time, tells_overflow;
    size_t queue, mtu;
    int bits;
};

static Model model_like(const std::string &name) {
    const Names lime_stages{"TIA", "LNA", "PGA"};
    if (name == "hackrf") {
        auto filters = only({1.75, 2.5, 3.5, 5, 5.5, 6, 7, 8, 9, 10, 12, 14, 15, 20, 24, 28});
        return {{1, 1}, only({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20}),
                {filters, filters}, {0, 7.25e9}, {{0, 61}, {0, 116}}, {"LNA", "AMP", "VGA"}, {{"TX/RX"}, {"TX/RX"}},
                {}, false, false, true, 15 * 131072, 131072, 8};
    }
    if (name == "plutosdr") {
        auto whole = only({1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
        return {{1, 1}, whole, {whole, whole}, {70e6, 6e9}, {{0, 89}, {0, 73}}, {"PGA"}, {{"A"}, {"A_BALANCED"}},
                {}, true, false, false, 4 * 131072, 131072, 12};
    }
    if (name == "uhd")
        return {{2, 2}, only({0.5, 1, 2, 3.2, 4, 16 / 3., 8, 16}), {{{2e5, 56e6}}, {{2e5, 56e6}}}, {42e6, 6.008e9},
                {{0, 89.75}, {0, 76}}, {"PGA"}, {{"TX/RX"}, {"RX2", "TX/RX"}}, {"internal", "external", "gpsdo"},
                false, true, true, 32768, 2040, 12};
    if (name == "bladerf")
        return {{2, 2}, {{520834, 61.44e6}}, {{{2e5, 56e6}}, {{2e5, 56e6}}}, {70e6, 6e9}, {{-23.75, 66}, {-15, 60}},
                {"full"}, {{"TX"}, {"RX"}}, {}, true, true, true, 32 * 4096, 4096, 12};
    if (name == "lime" || name == "limemini") {
        bool mini = name != "lime";
        return {{mini ? 1u : 2u, mini ? 1u : 2u}, {{1e5, 61.44e6}}, {{{5e6, 40e6}, {50e6, 130e6}}, {{1.4e6, 130e6}}},
                {0, 3.8e9}, {{-12, 64}, {-12, 61}}, lime_stages,
                {mini ? Names{"BAND1", "BAND2", "NONE", "Auto"} : Names{"BAND1", "BAND2", "NONE"},
                 mini ? Names{"LNAW", "LNAH", "LNAL_NC", "NONE", "Auto"} : Names{"LNAL", "LNAH", "LNAW", "NONE"}},
                {}, false, true, false, 4 << 20, 1020, 12};
    }
    if (name == "rtlsdr")
        return {{0, 1}, {{225001, 3e5}, {900001, 3.2e6}}, {{}, {{0, 8e6}}}, {24e6, 1764e6}, {{0, 0}, {0, 49.6}},
                {"TUNER"}, {{}, {"RX"}}, {}, true, true, true, 0, 131072, 8};
    throw std::runtime_error("no radio is like '" + name + "'");
}

// A windowed-sinc low-pass that gives one sample for every `step` of its input. `width` is two-sided, in input rates.
static Samples resample(const Samples &input, double step, double width) {
    const int taps = 32 * int(std::ceil(step - 1e-3)), phases = 256;
    std::vector<float> table(2 * taps * phases);
    for (int phase = 0; phase < phases; phase++)
        for (int tap = 0; tap < taps; tap++) {
            double x = tap - taps / 2 - double(phase) / phases + 1e-9;
            double value = std::sin(M_PI * width * x) / (M_PI * x) * (0.54 + 0.46 * std::cos(2 * M_PI * x / taps));
            table[2 * (phase * taps + tap)] = table[2 * (phase * taps + tap) + 1] = value;
        }
    size_t heard = input.size();
    while (heard && input[heard - 1] == 0.f) heard--;
    Samples padded(heard + 2 * taps), output(input.size() / step);
    std::copy_n(input.begin(), heard, padded.begin() + taps / 2);
    for (size_t n = 0; n < output.size() && n * step < heard; n++) {
        size_t whole = n * step;
        const float *weights = &table[2 * taps * int((n * step - whole) * phases)], *parts = (float *)&padded[whole];
        float sums[8] = {};
        for (int first = 0; first < 2 * taps; first += 8)
            for (int lane = 0; lane < 8; lane++) sums[lane] += weights[first + lane] * parts[first + lane];
        output[n] = {sums[0] + sums[2] + sums[4] + sums[6], sums[1] + sums[3] + sums[5] + sums[7]};
    }
    return output;
}

class SoftRadio : public Device {
    struct Channel {
        double rate = 1e6, frequency = 1e8, bandwidth = 1.5e6, gain = 20;
        bool agc = false, filter_chosen = false;
        std::string antenna;
    };
    struct Tuning { double rate, frequency; };  // the first bytes of an air file

    Kwargs args;
    std::string like, clock = "internal";
    Model model;
    Channel channels[2][2];
    int direction = 0, opened = 0;
    size_t streamed = 0, socket, moved = 0, position = 0;
    Samples air;
    bool stored = false, overflowed = false;
    Clock::time_point began;
    uint64_t seed = 88172645463325252u;

    double number(const std::string &key, double otherwise) const {
        return args.count(key) ? std::stod(args.at(key)) : otherwise;
    }
    bool says(const std::string &key, const std::string &value) const { return args.count(key) && args.at(key) == value; }
    const Channel &wired() const { return channels[direction][socket]; }
    double elapsed() const { return std::chrono::duration<double>(Clock::now() - began).count(); }
    static void sleep(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

    std::string best_antenna(int way, double frequency) const {
        bool mini = like == "limemini";
        if (way == SOAPY_SDR_TX) return (frequency >= 2e9) != mini ? "BAND2" : "BAND1";
        return frequency >= 1.7e9 ? "LNAH" : mini ? "LNAW" : "LNAL";
    }

    // From 1 at the lowest gain. A LimeSDR's ports are each matched to one range.
    float level() const {
        bool mismatched = like.find("lime") == 0 && getAntenna(direction, socket) != best_antenna(direction, wired().frequency);
        return std::pow(10, (wired().gain - model.gains[direction].minimum() - 60 * mismatched) / 20);
    }

    Sample quantised(Sample value) const {
        float scale = (1 << (model.bits - 1)) - 1;
        auto part = [&](float x) { return int(std::clamp(x, -1.f, 1.f) * scale + 4096.5f) - 4096; };
        return Sample(part(value.real()), part(value.imag())) / scale;
    }

    // Near enough to normal, with a standard deviation of 1: the sum of four uniform numbers.
    float noise() {
        seed ^= seed << 13, seed ^= seed >> 7, seed ^= seed << 17;
        return ((seed & 0xffff) + (seed >> 16 & 0xffff) + (seed >> 32 & 0xffff) + (seed >> 48) - 131070.f) / 37837;
    }

    void store_air() {
        if (stored || air.empty() || !args.count("air")) return;
        Samples aired = resample(air, 1, std::min(wired().bandwidth / wired().rate, 1.));
        Tuning tuning{wired().rate, wired().frequency};
        std::string path = args.at("air"), unfinished = path + ".part";
        std::ofstream(unfinished, std::ios::binary)
            .write((char *)&tuning, sizeof tuning)
            .write((char *)aired.data(), aired.size() * sizeof(Sample));
        stored = !std::rename(unfinished.c_str(), path.c_str());
    }

    void load_air() {
        if (!air.empty() || !args.count("air")) return;
        std::ifstream file(args.at("air"), std::ios::binary | std::ios::ate);
        if (!file) throw std::runtime_error("nothing was aired in " + args.at("air"));
        Tuning sender;
        Samples aired((size_t(file.tellg()) - sizeof sender) / sizeof(Sample));
        file.seekg(0).read((char *)&sender, sizeof sender).read((char *)aired.data(), aired.size() * sizeof(Sample));
        double shift = sender.frequency - wired().frequency + number("offset", 0);
        if (std::abs(shift) > sender.rate) aired.clear();
        std::complex<double> phase = 1, turn = std::polar(1., 2 * M_PI * shift / sender.rate);
        for (Sample &sample : aired) sample *= Sample(phase *= turn);
        air = resample(aired, sender.rate / wired().rate, std::min({wired().bandwidth, wired().rate, sender.rate}) / sender.rate);
        position = number("skip", 0);
    }

    // An error code once the device has died, and else 0.
    int death(long timeout_us) const {
        if (moved < number("dies", 1e18)) return 0;
        if (says("death", "throw")) throw std::runtime_error("usb transfer failed");
        if (says("death", "error")) return SOAPY_SDR_STREAM_ERROR;
        sleep(says("death", "hang") ? 1e6 : timeout_us / 1e6);
        return SOAPY_SDR_TIMEOUT;
    }

public:
    SoftRadio(const Kwargs &args) : args(args), like(args.at("like")), model(model_like(like)), socket(number("socket", 0)) {
        for (int way : {SOAPY_SDR_TX, SOAPY_SDR_RX})
            for (Channel &channel : channels[way]) {
                channel.agc = way == SOAPY_SDR_RX && like == "bladerf";
                channel.antenna = model.antennas[way].empty() ? "" : model.antennas[way][0];
            }
    }

    size_t getNumChannels(int way) const override { return model.channels[way]; }

    RangeList getSampleRateRange(int, size_t) const override { return model.rates; }
    double getSampleRate(int way, size_t n) const override { return channels[way][n].rate; }
    void setSampleRate(int way, size_t n, double rate) override {
        if (says("ignores", "rate")) return;
        channels[way][n].rate = rate;
        if (like == "hackrf" && !channels[way][n].filter_chosen) {
            setBandwidth(way, n, 0.75 * rate);
            channels[way][n].filter_chosen = false;
        }
    }

    RangeList getBandwidthRange(int way, size_t) const override { return model.filters[way]; }
    double getBandwidth(int way, size_t n) const override { return channels[way][n].bandwidth; }
    void setBandwidth(int way, size_t n, double wanted) override {
        if (says("ignores", "bandwidth")) return;
        double width = model.filters[way][0].minimum();  // as libhackrf does, round down to a filter that exists
        for (const Range &range : model.filters[way])
            if (range.minimum() <= wanted) width = std::min(wanted, range.maximum());
        channels[way][n].bandwidth = width, channels[way][n].filter_chosen = true;
    }

    RangeList getFrequencyRange(int, size_t) const override { return {model.frequencies}; }
    double getFrequency(int way, size_t n) const override { return channels[way][n].frequency; }
    void setFrequency(int way, size_t n, double frequency, const Kwargs &) override {
        if (says("ignores", "frequency")) return;
        // A synthesiser lands a few Hz off, and UHD clips to its range without an error.
        channels[way][n].frequency = std::clamp(frequency, model.frequencies.minimum(), model.frequencies.maximum()) - 2;
    }

    Names listGains(int, size_t) const override { return model.stages; }
    Range getGainRange(int way, size_t) const override { return model.gains[way]; }
    double getGain(int way, size_t n) const override { return channels[way][n].gain; }
    void setGain(int way, size_t n, double gain) override {
        if (!channels[way][n].agc && !says("ignores", "gain")) channels[way][n].gain = std::trunc(gain);
    }
    bool hasGainMode(int way, size_t) const override { return way == SOAPY_SDR_RX && model.agc; }
    bool getGainMode(int way, size_t n) const override { return channels[way][n].agc; }
    void setGainMode(int way, size_t n, bool automatic) override {
        if (!says("ignores", "agc")) channels[way][n].agc = automatic;
    }

    Names listAntennas(int way, size_t) const override { return model.antennas[way]; }
    std::string getAntenna(int way, size_t n) const override {
        const Channel &channel = channels[way][n];
        return channel.antenna == "Auto" ? best_antenna(way, channel.frequency) : channel.antenna;
    }
    void setAntenna(int way, size_t n, const std::string &name) override {
        if (!says("ignores", "antenna")) channels[way][n].antenna = name;
    }

    Names listClockSources() const override { return model.clocks; }
    std::string getClockSource() const override { return model.clocks.empty() ? "" : clock; }
    void setClockSource(const std::string &source) override {
        if (!says("ignores", "clock")) clock = source;
    }
    Names listSensors() const override { return model.clocks.empty() ? Names{} : Names{"ref_locked"}; }
    ArgInfo getSensorInfo(const std::string &key) const override {
        ArgInfo info;
        info.key = key, info.type = ArgInfo::BOOL, info.value = readSensor(key);
        return info;
    }
    std::string readSensor(const std::string &) const override { return says("ignores", "lock") ? "false" : "true"; }
    bool hasHardwareTime(const std::string &) const override { return model.counts_time; }

    Stream *setupStream(int way, const std::string &, const std::vector<size_t> &numbers, const Kwargs &) override {
        if (opened++ >= number("opens", 1e9)) throw std::runtime_error("the device is busy");
        direction = way, streamed = numbers.size();
        return (Stream *)this;
    }
    size_t getStreamMTU(Stream *) const override { return model.mtu; }

    int activateStream(Stream *, int, long long, size_t) override {
        if (direction == SOAPY_SDR_RX) load_air();
        began = Clock::now();
        if (args.count("log")) {
            std::ofstream log(args.at("log"));
            log.precision(12);
            log << "{\"rate\": " << wired().rate << ", \"frequency\": " << wired().frequency
                << ", \"bandwidth\": " << wired().bandwidth << ", \"gain\": " << wired().gain
                << ", \"agc\": " << wired().agc << ", \"antenna\": \"" << getAntenna(direction, socket)
                << "\", \"clock\": \"" << clock << "\", \"first_gain\": " << channels[direction][0].gain << "}";
        }
        return 0;
    }

    // What still waits in a transmitter's queue is never aired.
    void closeStream(Stream *) override {
        if (direction != SOAPY_SDR_TX) return;
        air.resize(air.size() - std::min(air.size(), model.queue));
        store_air();
    }

    int writeStream(Stream *, const void *const *buffers, size_t count, int &, long long, long timeout_us) override {
        if (int code = death(timeout_us)) return code;
        count = std::min(count, model.mtu);
        moved += count;
        if (stored) return sleep(count / wired().rate), count;
        if (air.empty()) began = Clock::now();
        if (args.count("paced")) {
            sleep((double(air.size()) - model.queue) / wired().rate - elapsed());
            air.resize(std::max(air.size(), size_t(elapsed() * wired().rate)));  // an underrun airs zeros, unreported
        }
        float gain = level();
        for (size_t n = 0; n < count; n++)
            air.push_back(socket < streamed ? gain * quantised(((const Sample *)buffers[socket])[n]) : 0);
        if (air.size() >= number("keeps", 1e18)) store_air();
        return count;
    }

    int readStream(Stream *, void *const *buffers, size_t count, int &flags, long long &time_ns, long timeout_us) override {
        if (int code = death(timeout_us)) return code;
        double until_overflow = overflowed ? 1e18 : number("overflow", 1e18) - moved;
        if (until_overflow <= 0) {
            overflowed = true, position += number("lost", 0);
            if (model.tells_overflow) return SOAPY_SDR_OVERFLOW;
            until_overflow = 1e18;
        }
        count = std::min<double>(std::min(count, model.mtu), until_overflow);
        if (args.count("paced")) sleep((position + count) / wired().rate - elapsed());
        flags = model.counts_time ? SOAPY_SDR_HAS_TIME : 0;
        time_ns = 7'000'000'000 + std::llround(position / wired().rate * 1e9);  // since power-on, not since 1970
        float gain = level();
        for (size_t n = 0; n < count; n++, position++)
            for (size_t channel = 0; channel < streamed; channel++) {
                Sample heard = channel == socket && position < air.size() ? air[position] : 0;
                ((Sample *)buffers[channel])[n] = quantised(0.5f * gain * heard + 0.02f * Sample(noise(), noise()));
            }
        moved += count;
        return count;
    }
};

static KwargsList find_soft(const Kwargs &args) {
    Kwargs found = args;  // SoapySDR shares a device between callers for whom this is equal
    found["label"] = "Soft radio";
    return {found};
}
static Device *make_soft(const Kwargs &args) { return new SoftRadio(args); }
static Registry registered("soft", find_soft, make_soft, SOAPY_SDR_ABI_VERSION);
