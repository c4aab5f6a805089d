-- Prints wrk's totals and latency distribution as JSON, once the load is over.
-- There is no request or response function, so wrk runs at its usual speed.
function done(summary, latency)
  local points = {}
  local function sample(first, last, step)
    for millionths = first, last, step do
      points[#points + 1] = string.format("[%d,%d]", millionths, latency:percentile(millionths / 10000))
    end
  end
  if summary.requests > summary.errors.timeout then
    sample(1000, 990000, 1000)
    sample(990100, 999000, 100)
    sample(999010, 999990, 10)
  end
  local errors = summary.errors
  io.write(string.format(
    '\nservebench-report {"duration":%d,"requests":%d,"bytes":%d,"max":%d,"points":[%s],' ..
      '"connect":%d,"read":%d,"write":%d,"status":%d,"timeout":%d}\n',
    summary.duration, summary.requests, summary.bytes, latency.max, table.concat(points, ","),
    errors.connect, errors.read, errors.write, errors.status, errors.timeout))
end
