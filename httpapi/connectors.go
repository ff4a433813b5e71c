package httpapi

func (a *api) connectorRoutes() []route { return nil }
