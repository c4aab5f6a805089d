"""A page of a catalogue from a Django template, behind the usual middleware."""

from pathlib import Path

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1", "localhost"],
    ROOT_URLCONF=__name__,
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.middleware.clickjacking.XFrameOptionsMiddleware",
    ],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": [Path(__file__).parent]}],
)

CATEGORIES = ["books", "games", "tools", "music"]
ITEMS = [
    {"id": n, "name": f"item {n}", "category": CATEGORIES[n % len(CATEGORIES)], "price": (100 + n * 7919 % 9900) / 100}
    for n in range(200)
]


def cheapest(request: HttpRequest) -> HttpResponse:
    """Answer with the cheapest items of a category."""
    category = request.GET.get("category", "books")
    page = sorted((item for item in ITEMS if item["category"] == category), key=lambda item: item["price"])[:20]
    return render(request, "items.html", {"category": category, "items": page})


urlpatterns = [path("", cheapest)]
application = get_wsgi_application()
