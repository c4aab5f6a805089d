-- Prints wrk's totals and latency histogram as JSON, once the load is over.
-- There is no request or response function, so wrk runs at its usual speed.

-- Each call of latency(i) scans the histogram from its start, which takes minutes for
-- all of a wide one. So it is read in place: a count, a limit, the least and the
-- greatest value, and then a count for each microsecond.
local function histogram(latency)
  local words = require("ffi").cast("uint64_t **", latency)[0]
  local counts = {}
  if tonumber(words[2]) == latency.min and tonumber(words[3]) == latency.max then
    for microseconds = 0, latency.max do
      local n = tonumber(words[4 + microseconds])
      if n > 0 then
        counts[#counts + 1] = string.format('"%d":%d', microseconds, n)
      end
    end
  end
  return table.concat(counts, ",")
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '\nservebench-report {"duration":%d,"requests":%d,"bytes":%d,"latencies":{%s},' ..
      '"connect":%d,"read":%d,"write":%d,"status":%d,"timeout":%d}\n',
    summary.duration, summary.requests, summary.bytes, histogram(latency),
    errors.connect, errors.read, errors.write, errors.status, errors.timeout))
end
