<w:tbl xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
<w:tblPr><w:tblStyle w:val="Figures"/><w:tblW w:w="{{ widths|sum }}" w:type="dxa"/><w:tblLayout w:type="fixed"/><w:tblLook w:val="{{ '0620' if has_headings else '0600' }}"/></w:tblPr>
<w:tblGrid>{% for width in widths %}<w:gridCol w:w="{{ width }}"/>{% endfor %}</w:tblGrid>
{% for row in rows %}
{% set is_heading = has_headings and loop.first %}
{% set stays = loop.index <= together and not loop.last %}
<w:tr><w:trPr><w:cantSplit/>{% if is_heading %}<w:tblHeader/>{% endif %}</w:trPr>
{% for cell in row %}
<w:tc><w:tcPr><w:tcW w:w="{{ widths[loop.index0] }}" w:type="dxa"/>{% if cell.tone %}<w:shd w:val="clear" w:color="auto" w:fill="{{ fills[cell.tone] }}"/>{% endif %}{% if is_heading %}<w:vAlign w:val="bottom"/>{% endif %}</w:tcPr>
<w:p><w:pPr><w:pStyle w:val="{{ style }}"/>{% if stays %}<w:keepNext/>{% endif %}{% if loop.index > labels %}<w:jc w:val="right"/>{% endif %}</w:pPr><w:r><w:t xml:space="preserve">{{ cell.text }}</w:t></w:r></w:p></w:tc>
{% endfor %}
</w:tr>
{% endfor %}
</w:tbl>
