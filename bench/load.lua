-- Sends a body in which @ID@ and @NEW@ change with each request, and checks each answer.
local template, ids, status, mark, least, number
local threads = {}
wrong = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  template, ids, number = args[1], tonumber(args[2]), tonumber(args[3])
  status, mark, least = tonumber(args[4]), args[5], tonumber(args[6])
end

function request()
  number = number + 1
  local id = string.format("%d", number % ids * 7919 % ids + 1)
  return wrk.format("POST", nil, nil, (template:gsub("@ID@", id):gsub("@NEW@", string.format("%d", number))))
end

function response(got, _, body)
  if got ~= status or #body < least or not body:find(mark, 1, true) then
    wrong = wrong + 1
    if wrong == 1 then io.stderr:write(got, " ", body:sub(1, 1000), "\n") end
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    "%d %d %d %d %d", summary.requests, summary.duration, latency:percentile(99), threads[1]:get("wrong"),
    errors.connect + errors.read + errors.write + errors.timeout))
end
