package httpapi

func (a *api) publishRoutes() []route { return nil }
