id: fhadv_display

label: FH Experiment Display

category: '[fhadv]'

flags: [python]

parameters:
- id: detail
  label: Spectrogram (s)
  dtype: real
  default: '0.04'
- id: history
  label: History (s)
  dtype: real
  default: '1'
- id: gui_hint
  label: GUI Hint
  dtype: gui_hint
  hide: part
- id: names
  label: Class Names
  dtype: raw
  default: '[]'
  hide: part
  category: Advanced
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: '0'
  hide: part
  category: Advanced
- id: origin
  label: Origin (Hz)
  dtype: real
  default: '0'
  hide: part
  category: Advanced
- id: plan
  label: Hop Plan (TOML)
  dtype: file_open
  default: ''
  hide: part
  category: Advanced

inputs:
- domain: stream
  dtype: complex
- domain: message
  id: verdicts
  optional: true
- domain: message
  id: packets
  optional: true

asserts:
- ${ 0 < detail <= history }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    <% win = 'self._%s_win' % id %>fhadv.display(
        detail=${detail},
        history=${history},
        names=${names},
        sample_rate=${sample_rate},
        origin=${origin} or None,
        plan=${plan},
    )
    ${win} = self.${id}.qwidget()
    ${gui_hint() % win}

documentation: |-
  Shows the plan's bands as a spectrogram, verdicts over time beside the true classes, the share wrong, and the friendly link's packets. Hold the mouse button down on it to freeze it.

  Connect the same stream to it, to FH Classifier and to FH Receiver, and their messages to its ports. True classes come from the stream's burst tags; without them, verdicts are shown but not scored.

  Spectrogram, History: seconds of signal. The shares are taken over the history.
  Class Names: a list, for a model whose classes are not the plan's.
  Sample Rate (samples a second) and Origin (Hz from the stream's centre to the plan's 0 Hz): 0 follows the stream's tags; a value overrules them.

file_format: 1
