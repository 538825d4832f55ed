-- Logs a reward, withdrawal, void or conversion with what it added to the report.
local function log_outcome(shared, body, cell)
  local added = {0}
  for _, effect in ipairs(effects) do
    for measure, amount in pairs(effect[2]) do
      add_to_sum(added, MEASURES[measure], effect[1] * amount)
    end
  end
  local campaign = cell[CAMPAIGN] > 0 and redis.call('HGET', campaign_ids_key, whole(cell[CAMPAIGN]))
  add_to_log(1, shared, body,
    table.concat({cell[ID], whole(cell[CELL_DAY]), campaign or '', encode_sum(added)}, '\t'))
end
