# Bars of the in-memory headline. `tools/bench/run chart` sets $DATA and $TITLE.
data = system('echo "$DATA"')
set terminal svg size 900,500 font "sans-serif,13" noenhanced background "white"
set datafile separator tab
set title system('echo "$TITLE"')
set ylabel "nanoseconds a key (lower is better)"
set border 3 linecolor "gray40"
set grid ytics linetype 1 linecolor "gray90"
set ytics nomirror
set xtics nomirror scale 0 ("batch hit" 1, "batch miss" 2, "batch add" 3, \
    "single hit" 4, "single miss" 5, "single add" 6)
set xrange [0.5:6.5]
set yrange [0:*]
set offsets 0, 0, graph 0.05, 0
set key below left Left reverse vertical samplen 2
set style fill solid noborder

array colors = ["#0072b2", "#56b4e9", "#009e73", "#e69f00", "#f2d08a"]
stats [*:*][*:*] data using 4 nooutput
peers = STATS_records
width = 0.84 / peers
cell(peer, field) = system(sprintf("sed -n %dp \"$DATA\" | cut -f%d", peer, field))
place(peer, bar) = bar + (peer - (peers + 1) / 2.0) * width
# A static filter has no time for adds.
time_of(peer, bar) = (time = real(cell(peer, 3 + int(bar))), time > 0 ? time : NaN)
set boxwidth 0.92 * width

plot for [peer = 1:peers] [bar = 1:6:1] '+' using (place(peer, bar)):(time_of(peer, bar)) \
        with boxes linecolor rgb colors[peer] \
        title sprintf("%s: %s bits a key", cell(peer, 1), cell(peer, 2)), \
    for [peer = 1:peers] [bar = 1:6:1] '+' \
        using (place(peer, bar)):(time_of(peer, bar)):(sprintf("%.0f", time_of(peer, bar))) \
        with labels offset 0, 0.5 font ",11" notitle
