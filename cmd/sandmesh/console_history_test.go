package main

import "testing"

func TestRunsAndOverviewInABrowser(t *testing.T) {
	t.Parallel()
	config, data := historyConfig(t, "1h"), "SANDMESH_DATA_DIR="+t.TempDir()
	s := serve(t, configFile(t, config), data)
	// Approvals that this one asks for expire at once.
	config["approvals"] = object{"expiry": "1s"}
	hasty := serve(t, configFile(t, config), data)
	keys := object{"ann": keyOf("ann"), "bob": keyOf("bob"), "lead": keyOf("lead")}
	inBrowser(t, "history.mjs", object{"url": s.url, "hasty": hasty.url, "keys": keys, "markup": consoleMarkup})
}
