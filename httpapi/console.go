package httpapi

func (a *api) consoleRoutes() []route { return nil }
